import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { InputError } from '../index.js';
import { addArchiveCommand } from './archive.js';
import { addAuditCommand } from './audit.js';
import { addCallsCommand } from './calls.js';
import { addCheckCommand } from './check.js';
import { addCompareCommand } from './compare.js';
import { applyConfig } from './config.js';
import { addExplainCommand } from './explain.js';
import { addMeterCommand } from './meter.js';
import { addExamples } from './options.js';
import { say } from './output.js';
import { addRunsCommand } from './runs.js';
import { addShowCommand } from './show.js';

const COULD_NOT_RUN = 2;

export function createProgram(): Command {
  const program = new Command('fabric-usage')
    .description(manifest.description)
    .version(manifest.version)
    .enablePositionalOptions()
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .exitOverride()
    .hook('preAction', applyConfig)
    .configureOutput({ outputError: (text) => complain(text.replace(/^error: /, '')) });
  addAuditCommand(program);
  addRunsCommand(program);
  addShowCommand(program);
  addCheckCommand(program);
  addCompareCommand(program);
  addCallsCommand(program);
  addArchiveCommand(program);
  addExplainCommand(program);
  addMeterCommand(program);
  addExamples(
    program,
    'fabric-usage audit',
    'fabric-usage runs --top 5',
    'fabric-usage check traces --max-cost 5',
    'fabric-usage compare before=runs/old after=runs/new',
  );
  return program;
}

/** Runs one command. A command that ends in failure sets `process.exitCode` itself. */
export async function main(args: readonly string[]): Promise<void> {
  // Help may go to a reader that has left, as `head` does. A result's own write reports its failure.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  // The value at fault may come from a file that the user has forgotten.
  let hint = '';
  const program = createProgram().hook('preAction', (_, command) => {
    const config: string | false | undefined = command.getOptionValue('config');
    if (config) hint = ` (options were taken from ${config})`;
  });
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof InputError) complain(error.message + hint);
    // Anything else is a bug, and its report needs the stack.
    else if (!(error instanceof CommanderError)) console.error(error);
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : COULD_NOT_RUN;
  }
}

function complain(message: string): void {
  say(message.trim().replaceAll('\n', ' '));
}
