import * as vscode from "vscode";
import type { ChatView } from "./chat/chatView";
import type { Conversation } from "./chat/conversation";
import type { Diffs } from "./diffs/diffs";
import * as pickers from "./chat/pickers";
import * as prompts from "./chat/prompts";
import type { Answer } from "./shared/protocol";
import type { Requests } from "./chat/requests";
import { describe, type Server } from "./server/server";

/** The language client registers the server's `chimera.*` ids, so these are `chimera-lsp.*`. */
export function registerCommands(
  server: Server,
  conversation: Conversation,
  requests: Requests,
  diffs: Diffs,
  chat: ChatView,
): vscode.Disposable[] {
  const approvalAt = (uri: unknown): ReturnType<Diffs["approvalAt"]> =>
    diffs.approvalAt(uri instanceof vscode.Uri ? uri : undefined);
  const answerDiff = async (uri: unknown, answer: Answer): Promise<void> => {
    const approval = approvalAt(uri);
    if (approval) await requests.respond(approval.requestId, answer);
  };

  const commands: Record<string, (argument?: unknown, more?: unknown) => unknown> = {
    open: () => chat.focus("prompt"),
    ask: (argument) => {
      const prompt = prompts.givenPrompt(argument);
      return prompt ? prompts.ask(server, prompt) : chat.focus("prompt");
    },
    edit: (argument) => prompts.edit(server, prompts.givenPrompt(argument)),
    fix: () => prompts.fix(server),
    reviewFile: () => prompts.review(server, "file"),
    reviewChanges: () => prompts.review(server, "changes"),
    dismissFindings: () => server.execute("review.dismiss"),
    stop: async () => {
      for (const { sessionId } of server.status?.running ?? []) {
        await server.execute("cancel", { sessionId });
      }
    },
    undo: async () => {
      const { conflicts, message } = await server.execute<{ conflicts: string[]; message: string }>(
        "undo",
      );
      server.notice(message, conflicts.length > 0 ? "warning" : "info");
    },

    goToRequest: () => chat.focus("request"),
    accept: (uri) => answerDiff(uri, { option: "allow" }),
    alwaysAllow: (uri) => answerDiff(uri, { option: "always" }),
    reject: async (uri) => {
      const approval = approvalAt(uri);
      if (!approval) return;
      const reason = await vscode.window.showInputBox({
        title: "Reject the edit",
        placeHolder: "Tell the agent why (optional)",
        ignoreFocusOut: true,
      });
      if (reason === undefined) return;
      await requests.respond(approval.requestId, { option: "deny", reason });
    },
    toggleHunk: (uri, given) => {
      const approval = approvalAt(uri);
      if (!approval) return;
      const index = typeof given === "number" ? given : diffs.hunkAtCursor(approval);
      if (index !== undefined) requests.toggleHunk(approval.requestId, index);
    },

    newSession: async () => {
      await conversation.start();
      await chat.focus("prompt");
    },
    pickSession: async () => {
      if (await pickers.pickSession(server, conversation)) await chat.focus("prompt");
    },
    deleteSession: () => pickers.deleteSession(server, conversation),
    compact: async () => {
      const { compacted } = await server.execute<{ compacted: boolean }>("session.compact");
      if (!compacted) server.notice("There is nothing to compact yet.");
    },
    pickModel: () => pickers.pickModel(server),
    pickMode: () => pickers.pickMode(server),
    reloadPlugin: () => pickers.reloadPlugin(server),
    forgetRule: () => pickers.forgetRule(server),
    trust: () => pickers.pickTrust(server),

    openSettings: () => {
      // These settings belong to the machine that runs the server.
      const editor = vscode.env.remoteName ? "openRemoteSettings" : "openSettings";
      const query = "@ext:chimera-lsp.chimera-lsp";
      return vscode.commands.executeCommand(`workbench.action.${editor}`, { query });
    },
    manageWorkspaceTrust: () => vscode.commands.executeCommand("workbench.trust.manage"),
    showLog: () => server.log.show(),
    restart: () => server.restart(),
  };

  return Object.entries(commands).map(([name, run]) =>
    vscode.commands.registerCommand(
      `chimera-lsp.${name}`,
      async (argument?: unknown, more?: unknown) => {
        try {
          await run(argument, more);
        } catch (error) {
          // Left to VS Code, the error would be a toast, where links in it are live.
          server.notice(describe(error), "error");
        }
      },
    ),
  );
}
