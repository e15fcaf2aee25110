"""Child processes that never outlive a cancel, a timeout or this process."""

from chimera_lsp._system.processes._supervised import Captured, Process, run_captured, supervised

__all__ = ["Captured", "Process", "run_captured", "supervised"]
