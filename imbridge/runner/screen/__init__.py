"""Pictures of a page, a task's private display, and the owner's real screen.

Imported on first use. The browser and the display belong to `helper`, which `imbridge-chat` starts
in its own sandbox, beside the task's servers. This side asks the gate, and gives the orders.
"""
