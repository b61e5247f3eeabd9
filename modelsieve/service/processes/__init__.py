"""Request processes, in which the API has everything done that touches a table.

No estimate is sure: a small file can unpack, a small join can multiply, and a small table can
make a vast design. Another process can be held to a memory limit and killed when its client
leaves, and it gives all its memory back. The API itself only moves bytes.
"""
