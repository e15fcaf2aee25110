import * as vscode from "vscode";
import { usage } from "../shared/labels";
import type { Requests } from "./requests";
import type { Server } from "../server/server";

export function createStatusBar(server: Server, requests: Requests): vscode.StatusBarItem {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 200);
  item.name = "Chimera";
  const update = (): void => {
    const { status } = server;
    const waiting = requests.all.length > 0;
    item.text = waiting ? "$(bell-dot) Chimera is waiting for you" : summary(server);
    item.command = waiting ? "chimera-lsp.goToRequest" : "chimera-lsp.open";
    item.tooltip = ["Chimera", status?.provider, status && usage(status)]
      .filter(Boolean)
      .join(" · ");
    item.backgroundColor = waiting
      ? new vscode.ThemeColor("statusBarItem.warningBackground")
      : undefined;
  };
  server.onChange(update);
  requests.onChange(update);
  update();
  item.show();
  return item;
}

function summary({ state, status, isWorking }: Server): string {
  if (state.kind === "starting") return "$(loading~spin) Chimera";
  if (state.kind !== "running" || !status || status.problems.length > 0)
    return "$(warning) Chimera";
  const icon = isWorking ? "$(loading~spin)" : "$(comment-discussion)";
  return `${icon} ${status.model ?? "Chimera"} · ${status.mode}`;
}
