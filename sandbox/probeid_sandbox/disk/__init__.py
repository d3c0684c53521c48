"""The writable part of a sandbox: filled, watched and restored from outside."""
