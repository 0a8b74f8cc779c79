import type { Command } from 'commander';
import { explainCode, gapCodes } from '../index.js';
import { safeJson } from '../render/escape.js';
import { codeListText, explainText } from '../render/explain-text.js';
import { styleFor } from '../render/terminal.js';
import { addExamples } from './options.js';
import { writeOutput } from './output.js';

export function addExplainCommand(program: Command): void {
  const command = program
    .command('explain')
    .description('say what a gap code means and how to close it')
    .argument('[code]', 'a code from a report (default: list them all)')
    .option('--json', 'print JSON')
    .action(run);
  addExamples(command, 'fabric-usage explain', 'fabric-usage explain codex_prewarm');
}

async function run(code: string | undefined, flags: { json?: boolean }): Promise<void> {
  const one = code === undefined ? undefined : explainCode(code);
  if (flags.json) return writeOutput(`${safeJson(one ?? gapCodes, 2)}\n`);
  const style = styleFor(true);
  await writeOutput(one ? explainText(one, style) : codeListText(gapCodes, style));
}
