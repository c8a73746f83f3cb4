"""What the JSON lines reader needs beside Arrow: the keys and types of a file, and text that Arrow can parse."""
