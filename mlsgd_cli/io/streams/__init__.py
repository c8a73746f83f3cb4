"""The input of a stream: files that arrive in a folder, and a pipe that may never end."""
