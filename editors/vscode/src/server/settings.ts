import { readFileSync } from "node:fs";
import * as vscode from "vscode";

const SERVER_COMMAND = "server_command";

/** Defaults must not override config.toml, and a workspace has no say, so only this is read. */
function userValue(key: string): unknown {
  return vscode.workspace.getConfiguration("chimera").inspect(key)?.globalValue;
}

/** The settings for the server that the user really set. */
export function serverSettings(): Record<string, unknown> {
  const section = vscode.workspace.getConfiguration().inspect<object>("chimera")?.globalValue;
  return Object.fromEntries(
    Object.entries(section ?? {}).filter(([key]) => key !== SERVER_COMMAND),
  );
}

export function serverCommand(context: vscode.ExtensionContext): string[] {
  const chosen = [userValue(SERVER_COMMAND) ?? []].flat().map(String).filter(Boolean);
  if (chosen.length > 0) return chosen;
  // `chimera-lsp setup vscode` writes its own command into this file.
  const recorded = readFileSync(context.asAbsolutePath("server-command.json"), "utf8");
  return JSON.parse(recorded) as string[];
}

export function affectsServerCommand(change: vscode.ConfigurationChangeEvent): boolean {
  return change.affectsConfiguration(`chimera.${SERVER_COMMAND}`);
}
