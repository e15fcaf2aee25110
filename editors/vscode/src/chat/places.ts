/** The files that words such as `cart.py:12` name. The server says which. */

import * as vscode from "vscode";
import type { BackgroundFiles } from "../editor/backgroundFiles";
import type { Server } from "../server/server";

type Place = { uri: string; line: number | null } | null;

export function locate(server: Server, names: string[]): Promise<Place[]> {
  return server.execute("locate", { names });
}

export async function openPlace(
  server: Server,
  files: BackgroundFiles,
  name: string,
): Promise<void> {
  const [place] = await locate(server, [name]);
  if (!place) throw new Error(`There is no file ${name}.`);
  const [uri, { line }] = [vscode.Uri.parse(place.uri), place];
  const selection = line === null ? undefined : new vscode.Range(line, 0, line, 0);
  files.leaveToUser(uri);
  await vscode.commands.executeCommand("vscode.open", uri, { selection });
}
