import * as vscode from "vscode";
import { choosableHunks } from "../shared/labels";
import type { OpenApproval, OpenRequest } from "../shared/messages";
import type { Answer, Approval, Question } from "../shared/protocol";
import type { Server } from "../server/server";

/** The open approvals and questions, which the chat and the diff view both show. */
export class Requests {
  all: OpenRequest[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly arrived = new vscode.EventEmitter<OpenRequest>();
  readonly onChange = this.changed.event;
  readonly onArrive = this.arrived.event;

  constructor(private readonly server: Server) {
    server.onClient((client) => {
      client.onNotification("chimera/approvalRequest", (approval: Approval) => {
        this.add({ ...approval, rejected: [] });
      });
      client.onNotification("chimera/userQuestion", (question: Question) => this.add(question));
      client.onNotification("chimera/requestResolved", ({ requestId }: { requestId: string }) => {
        this.all = this.all.filter((open) => open.requestId !== requestId);
        this.changed.fire();
      });
    });
    server.onChange(() => {
      if (server.state.kind === "running" || this.all.length === 0) return;
      this.all = [];
      this.changed.fire();
    });
  }

  approval(requestId: string): OpenApproval | undefined {
    const request = this.all.find((open) => open.requestId === requestId);
    return request && "changes" in request ? request : undefined;
  }

  toggleHunk(requestId: string, index: number): void {
    const approval = this.approval(requestId);
    if (!approval || !choosableHunks(approval).some((hunk) => hunk.index === index)) return;
    const others = approval.rejected.filter((rejected) => rejected !== index);
    approval.rejected = approval.rejected.includes(index) ? others : [...others, index];
    this.changed.fire();
  }

  async respond(requestId: string, answer: Answer): Promise<void> {
    const approval = this.approval(requestId);
    let partial = {};
    if (answer.option !== "deny" && approval?.rejected.length) {
      const indexes = choosableHunks(approval).map((hunk) => hunk.index);
      const hunks = indexes.filter((index) => !approval.rejected.includes(index));
      partial = hunks.length > 0 ? { hunks } : { option: "deny" };
    }
    await this.server.execute("respond", { requestId, ...answer, ...partial });
  }

  private add(request: OpenRequest): void {
    this.all.splice(request.position, 0, request);
    this.changed.fire();
    this.arrived.fire(request);
  }
}
