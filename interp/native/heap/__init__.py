"""Values, objects and the collector.

Objects start in the nursery, which is handed out in TLABs. A minor collection copies the survivors
to the old space, and a major one then slides the old space together. Large objects are allocated
alone and never copied. Immortal ones, such as constants, refer to nothing that moves.

Invariants:
- Allocating never collects. When the nursery is full it asks for a collection, which happens at the
  next safepoint; when memory runs out it fails, and the op collects and starts again.
- Past its header, each word of an object that isn't raw bytes is a Value or looks like a double.
- Every reference stored in an object goes through `store`, so the remembered set holds each slot
  outside the nursery that points into it.
- The old space always has room for all that is in the nursery, so a collection can't fail.
- A collection runs only while every other thread is parked: see `gc.parking`.
- After a collection the nursery is empty. Only `stress` sometimes leaves the survivors there.
"""
