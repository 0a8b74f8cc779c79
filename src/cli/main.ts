import { CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { InputError } from '../index.js';
import { COMMANDS } from './commands.js';
import { applyConfig } from './config.js';
import { Cli } from './options.js';
import { say } from './output.js';

const COULD_NOT_RUN = 2;

export function createProgram(): Cli {
  const program = new Cli('fabric-usage')
    .description(manifest.description)
    .version(manifest.version)
    .enablePositionalOptions()
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .exitOverride()
    .hook('preAction', applyConfig)
    .configureOutput({ outputError: (text) => complain(text.replace(/^error: /, '')) })
    .examples(
      'audit',
      'runs --top 5',
      'check traces --max-cost 5',
      'compare before=runs/old after=runs/new',
    );
  for (const addCommand of COMMANDS) addCommand(program);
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
