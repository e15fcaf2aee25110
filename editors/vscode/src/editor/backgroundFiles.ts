import * as vscode from "vscode";
import type { Server } from "../server/server";

function fileOf(tab?: vscode.Tab): string | undefined {
  return tab?.input instanceof vscode.TabInputText ? tab.input.uri.toString() : undefined;
}

export function allTabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap((group) => group.tabs);
}

export function tabsOf(uri: vscode.Uri): vscode.Tab[] {
  return allTabs().filter((tab) => fileOf(tab) === uri.toString());
}

/**
 * The files that are open only because the agent asked a language server about them. The tabs that
 * they get close when the work is done, unless the user has turned to them.
 */
export class BackgroundFiles {
  private readonly borrowed = new Set<string>();

  constructor(server: Server, subscriptions: vscode.ExtensionContext["subscriptions"]) {
    const { tabGroups } = vscode.window;
    const isIdle = (): boolean => !server.status?.running.length;
    let front = fileOf(tabGroups.activeTabGroup.activeTab);
    subscriptions.push(
      tabGroups.onDidChangeTabs(({ opened }) => {
        const [before, now] = [front, fileOf(tabGroups.activeTabGroup.activeTab)];
        front = now;
        // With no file in front of it, a tab comes to the front by itself.
        if (before && now && now !== before) this.borrowed.delete(now);
        if (!isIdle()) return;
        // VS Code gives a tab of its own accord to a file that an undo has not saved yet.
        for (const tab of opened) if (!tab.isDirty) this.borrowed.delete(fileOf(tab) ?? "");
        this.closeTabs();
      }),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor, kind }) => {
        const { Keyboard, Mouse } = vscode.TextEditorSelectionChangeKind;
        if (kind === Keyboard || kind === Mouse) this.leaveToUser(textEditor.document.uri);
      }),
      server.onChange(() => {
        if (isIdle()) this.closeTabs();
      }),
    );
  }

  async load(uri: vscode.Uri): Promise<vscode.TextDocument> {
    if (tabsOf(uri).length === 0) this.borrowed.add(uri.toString());
    return vscode.workspace.openTextDocument(uri);
  }

  leaveToUser(uri: vscode.Uri): void {
    this.borrowed.delete(uri.toString());
  }

  private closeTabs(): void {
    const tabs = allTabs().filter((tab) => !tab.isDirty && this.borrowed.has(fileOf(tab) ?? ""));
    if (tabs.length > 0) void vscode.window.tabGroups.close(tabs, true);
  }
}
