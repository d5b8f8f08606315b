"""The gate around a tool in LangGraph: python with_langgraph.py ROOM PROMPT"""

import asyncio
import sys
from pathlib import Path

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from imbridge.api import Denied, connect

team = connect(room=sys.argv[1], name="langgraph")


# The tool itself waits. With `interrupt`, its node would run again, and ask again.
@team.guard
async def refund(order: str, euros: int) -> str:
    """Pay an order back."""
    Path("refunds.txt").write_text(f"{order} {euros}")
    return "Refunded."


model = ChatOpenAI(model="gpt-5").bind_tools([refund])
graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode([refund], handle_tool_errors=(Denied,)))
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition)
graph.add_edge("tools", "model")

state = asyncio.run(graph.compile().ainvoke({"messages": [("user", sys.argv[2])]}))
print(state["messages"][-1].text)
