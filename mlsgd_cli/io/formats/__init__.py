"""A reader for each input format, in a file under the format's name. `registry` lists them."""
