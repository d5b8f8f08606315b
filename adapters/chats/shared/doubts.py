"""Reasons for which a message carries no authority, on more than one platform."""

from imbridge.ports.phrase import phrase

THROUGH_AN_APP = phrase(
    "This was posted through an app, so I ignored it. Write it yourself if you mean it."
)
