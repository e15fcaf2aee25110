import * as vscode from "vscode";
import { CHAT_EVENTS, type ChatEvent, type Transcript } from "../shared/protocol";
import { describe, type Server } from "../server/server";

const LAST_SESSION = "sessionId";

/** The session that the chat shows. It keeps the events, as the page can come and go. */
export class Conversation {
  sessionId?: string;
  events: ChatEvent[] = [];
  private switches = 0;

  private readonly emitter = new vscode.EventEmitter<{ events: ChatEvent[]; replace?: boolean }>();
  readonly onEvents = this.emitter.event;

  constructor(
    private readonly server: Server,
    private readonly memory: vscode.Memento,
  ) {
    server.prepare = (execute) => this.restore(execute);
    server.onNotice((notice) => this.add({ type: "notice", ...notice }));
    server.onClient((client) => {
      for (const type of CHAT_EVENTS) {
        client.onNotification(`chimera/${type}`, (fields: { sessionId: string | null }) => {
          const shown = (fields.sessionId ?? this.sessionId) === this.sessionId;
          if (shown) this.add({ ...fields, type } as unknown as ChatEvent);
        });
      }
    });
    server.onChange(() => this.follow());
  }

  async start(execute = this.server.execute.bind(this.server)): Promise<void> {
    await this.switchTo(execute("session.new"));
  }

  async resume(sessionId: string, execute = this.server.execute.bind(this.server)): Promise<void> {
    await this.switchTo(execute("session.resume", { sessionId }));
  }

  private async switchTo(session: Promise<Transcript>): Promise<void> {
    this.switches += 1;
    try {
      this.show(await session);
    } finally {
      this.switches -= 1;
    }
  }

  /** A script can change the server's session too. */
  private follow(): void {
    const { state, status } = this.server;
    if (state.kind !== "running" || this.switches > 0) return;
    if (!status?.sessionId || status.sessionId === this.sessionId) return;
    this.sessionId = status.sessionId;
    this.resume(status.sessionId).catch((error: unknown) => {
      this.server.notice(describe(error), "error");
    });
  }

  /** Brings a new server to where the last one, or the last window, was. */
  private async restore(execute: Server["execute"]): Promise<void> {
    const last = this.memory.get<string>(LAST_SESSION);
    const stored = await execute<{ sessionId: string }[]>("session.list");
    if (last === undefined || !stored.some(({ sessionId }) => sessionId === last)) {
      await this.start(execute);
    } else {
      await this.resume(last, execute).catch(async (error: unknown) => {
        await this.start(execute);
        this.server.notice(describe(error), "warning");
      });
    }
  }

  private show({ sessionId, events = [], todos = [] }: Transcript): void {
    this.sessionId = sessionId;
    void this.memory.update(LAST_SESSION, sessionId);
    this.events = [...events, { type: "todoUpdate", items: todos }];
    this.emitter.fire({ events: this.events, replace: true });
  }

  private add(event: ChatEvent): void {
    const last = this.events.at(-1);
    if (
      (event.type === "textDelta" || event.type === "thinkingDelta") &&
      last?.type === event.type
    ) {
      last.text += event.text;
    } else {
      this.events.push({ ...event });
    }
    this.emitter.fire({ events: [event] });
  }
}
