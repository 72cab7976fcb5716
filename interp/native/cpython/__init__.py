"""Copies between Python's objects and the guest's, through CPython's stable ABI.

All of it runs with the GIL held. So it never collects, parks or waits for another thread.
"""
