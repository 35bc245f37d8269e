"""What the hot loops stand on: compiling, vector instructions, hashes and string buffers."""
