"""End-to-end encryption. vodozemac does the cryptography; this decides whose keys count.

matrix-nio's own machine knows no cross-signing, which the rule for devices rests on.
"""
