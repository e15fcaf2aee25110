/** Answers `chimera/rename` and `chimera/willMove` with edits that it does not apply. */

import * as vscode from "vscode";
import type { Position, WorkspaceEdit } from "vscode-languageclient";
import type { Client } from "../server/client";
import { describe } from "../server/server";
import type { BackgroundFiles } from "./backgroundFiles";
import { askWhenServed, failure } from "./providers";
import { awaitProject, editsForMove, SOURCE_FILES } from "./typescript";

export interface RenameParams {
  uri: string;
  position: Position;
  newName: string;
}

export interface MoveParams {
  oldUri: string;
  newUri: string;
}

export async function rename(
  client: Client,
  files: BackgroundFiles,
  { uri, position, newName }: RenameParams,
): Promise<WorkspaceEdit> {
  const document = await files.load(vscode.Uri.parse(uri));
  const entries = await askWhenServed(document, async () => {
    try {
      const edit = await vscode.commands.executeCommand<vscode.WorkspaceEdit | undefined>(
        "vscode.executeDocumentRenameProvider",
        document.uri,
        client.protocol2CodeConverter.asPosition(position),
        newName,
      );
      return edit?.entries() ?? [];
    } catch (error) {
      throw failure(describe(error));
    }
  });
  const changes = entries.map(([file, edits]) => {
    return [
      file.toString(),
      edits.map((edit) => client.code2ProtocolConverter.asTextEdit(edit)),
    ] as const;
  });
  return { changes: Object.fromEntries(changes) };
}

/** VS Code lets an extension ask no other language server about a move that has not happened. */
export async function willMove(
  files: BackgroundFiles,
  { oldUri, newUri }: MoveParams,
): Promise<WorkspaceEdit | null> {
  const [from, to] = [vscode.Uri.parse(oldUri), vscode.Uri.parse(newUri)];
  const isFolder = (await vscode.workspace.fs.stat(from)).type === vscode.FileType.Directory;
  const [source] = isFolder
    ? await vscode.workspace.findFiles(
        new vscode.RelativePattern(from, SOURCE_FILES),
        "**/node_modules/**",
        1,
      )
    : [from];
  // A binary file cannot be loaded, and has no imports.
  const document = source && (await files.load(source).catch(() => undefined));
  if (!document || !(await awaitProject(document))) return null;
  return editsForMove(from, to);
}
