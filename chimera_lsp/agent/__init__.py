"""The agent: its loop, its one tool pipeline, and its memory."""

from chimera_lsp.agent._agent import Agent, LoopConfig, ReAct
from chimera_lsp.agent._turn import AgentResult

__all__ = ["Agent", "AgentResult", "LoopConfig", "ReAct"]
