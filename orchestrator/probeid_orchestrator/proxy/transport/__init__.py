"""Joins the router to a client and a live server."""
