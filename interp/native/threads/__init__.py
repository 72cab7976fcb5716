"""Guest threads. They share the heap, and nothing in it that a guest can change.

Each has its own steps, globals, classes and shapes, so that no inline cache or counter is ever
raced for, and an assumption that breaks concerns one thread. A value goes from one to another as a
*parcel*: the sender packs a copy, and the receiver unpacks that into its own terms.
"""
