"""Works out, at admission, replies that a server accepts and uses."""
