// Starts `reclassify lsp` for the YAML files and YAML templates of the workspace.

import { workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client;

export async function activate() {
  const settings = workspace.getConfiguration("reclassify");
  const server = { command: settings.get("path"), args: ["lsp", ...settings.get("arguments")] };
  // A path pattern also matches files that another extension has given its own language.
  const documentSelector = [{ scheme: "file", pattern: "**/*.{yml,yaml,yml.j2,yaml.j2}" }];
  client = new LanguageClient("reclassify", "reclassify", server, { documentSelector });
  await client.start();
}

export function deactivate() {
  return client?.stop();
}
