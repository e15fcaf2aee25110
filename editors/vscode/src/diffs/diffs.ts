import * as vscode from "vscode";
import { acceptLabel, choosableHunks } from "../shared/labels";
import type { OpenApproval } from "../shared/messages";
import type { Hunk } from "../shared/protocol";
import type { Requests } from "../chat/requests";

const BEFORE = "chimera-current";
const AFTER = "chimera-proposed";

function sideUri(scheme: string, requestId: string, change: number, path: string): vscode.Uri {
  const query = new URLSearchParams({ requestId, change: String(change) }).toString();
  return vscode.Uri.from({ scheme, path: path.replace(/^\/*/, "/"), query });
}

function proposedUri({ input }: vscode.Tab): vscode.Uri | undefined {
  const ours = input instanceof vscode.TabInputTextDiff && input.modified.scheme === AFTER;
  return ours ? input.modified : undefined;
}

function lines({ newStart, newLines }: Hunk): vscode.Range {
  return new vscode.Range(newStart, 0, newStart + Math.max(newLines - 1, 0), 0);
}

/** Shows a proposed edit in the editor's diff view, read-only, with its answers above each hunk. */
export class Diffs {
  private readonly struckOut = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    opacity: "0.5",
    textDecoration: "line-through",
  });

  constructor(
    private readonly requests: Requests,
    subscriptions: vscode.ExtensionContext["subscriptions"],
  ) {
    const texts = { provideTextDocumentContent: (uri: vscode.Uri) => this.text(uri) };
    subscriptions.push(
      this.struckOut,
      vscode.workspace.registerTextDocumentContentProvider(BEFORE, texts),
      vscode.workspace.registerTextDocumentContentProvider(AFTER, texts),
      vscode.languages.registerCodeLensProvider(
        { scheme: AFTER },
        {
          onDidChangeCodeLenses: requests.onChange,
          provideCodeLenses: ({ uri }) => this.lenses(uri),
        },
      ),
      vscode.window.onDidChangeVisibleTextEditors(() => this.refresh()),
      requests.onChange(() => this.refresh()),
    );
    this.refresh();
  }

  /** Opens the diff without the keyboard, and never over an editor that may be taking keys. */
  async offer(approval: OpenApproval, editorMayHaveFocus: boolean): Promise<void> {
    const covers = editorMayHaveFocus && vscode.window.tabGroups.activeTabGroup.activeTab;
    const viewColumn = covers ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active;
    await this.show(approval.requestId, 0, { viewColumn, preserveFocus: true });
  }

  async show(
    requestId: string,
    index: number,
    options: vscode.TextDocumentShowOptions = {},
  ): Promise<void> {
    const change = this.requests.approval(requestId)?.changes[index];
    if (!change) return;
    const before = sideUri(BEFORE, requestId, index, change.path);
    const after = sideUri(AFTER, requestId, index, change.path);
    const showing = vscode.window.tabGroups.all.find(({ tabs }) =>
      tabs.some((tab) => proposedUri(tab)?.toString() === after.toString()),
    );
    const title = `${change.path} (proposed ${change.kind})`;
    await vscode.commands.executeCommand("vscode.diff", before, after, title, {
      preview: false,
      viewColumn: showing?.viewColumn,
      ...options,
    });
    this.refresh();
  }

  /** The approval that a diff shows: by default, the diff in front. */
  approvalAt(uri?: vscode.Uri): OpenApproval | undefined {
    const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
    const query = new URLSearchParams((uri ?? (tab && proposedUri(tab)))?.query);
    return this.requests.approval(query.get("requestId") ?? "");
  }

  /** The hunk under the cursor, or else the nearest one above it. */
  hunkAtCursor(approval: OpenApproval): number | undefined {
    const line = vscode.window.activeTextEditor?.selection.active.line ?? 0;
    const hunks = choosableHunks(approval);
    return (hunks.findLast((hunk) => hunk.newStart <= line) ?? hunks[0])?.index;
  }

  private text(uri: vscode.Uri): string {
    const index = Number(new URLSearchParams(uri.query).get("change"));
    const change = this.approvalAt(uri)?.changes[index];
    return (uri.scheme === BEFORE ? change?.before : change?.after) ?? "";
  }

  private lenses(uri: vscode.Uri): vscode.CodeLens[] {
    const approval = this.approvalAt(uri);
    if (!approval) return [];
    const lens = (hunk: Hunk, title: string, command: string): vscode.CodeLens =>
      new vscode.CodeLens(lines(hunk), {
        title,
        command: `chimera-lsp.${command}`,
        arguments: [uri, hunk.index],
      });
    const hunks = choosableHunks(approval);
    return hunks.flatMap((hunk) => [
      approval.rejected.includes(hunk.index)
        ? lens(hunk, `$(discard) Restore change ${hunk.index + 1}`, "toggleHunk")
        : lens(hunk, `$(close) Reject change ${hunk.index + 1}`, "toggleHunk"),
      ...(approval.rejected.length < hunks.length
        ? [lens(hunk, `$(check) ${acceptLabel(approval)}`, "accept")]
        : []),
    ]);
  }

  /** Strikes out rejected hunks, and closes the diffs of requests that are no longer open. */
  private refresh(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const { uri } = editor.document;
      const approval = uri.scheme === AFTER ? this.approvalAt(uri) : undefined;
      if (!approval) continue;
      const rejected = choosableHunks(approval).filter(
        (hunk) => hunk.newLines > 0 && approval.rejected.includes(hunk.index),
      );
      editor.setDecorations(this.struckOut, rejected.map(lines));
    }
    const stale = vscode.window.tabGroups.all
      .flatMap((group) => group.tabs)
      .filter((tab) => proposedUri(tab) && !this.approvalAt(proposedUri(tab)));
    if (stale.length > 0) void vscode.window.tabGroups.close(stale, true);
  }
}
