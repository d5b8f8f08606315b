"""The gate around a tool of the OpenAI Agents SDK: python with_openai_agents.py ROOM PROMPT"""

import asyncio
import sys
from pathlib import Path

from agents import Agent, Runner, function_tool

from imbridge.api import connect

team = connect(room=sys.argv[1], name="openai-agents")


@function_tool(failure_error_function=lambda context, error: f"It was not done: {error}")
@team.guard
async def refund(order: str, euros: int) -> str:
    """Pay an order back."""
    Path("refunds.txt").write_text(f"{order} {euros}")
    return "Refunded."


result = asyncio.run(Runner.run(Agent("Support", tools=[refund]), sys.argv[2]))
print(result.final_output)
