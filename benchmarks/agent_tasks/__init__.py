"""Scripted multi-step tasks on honest and replaced servers, with and without the proxy."""
