"""Learns the masks of one tool from its replays."""
