import { InvalidArgumentError, type Command } from 'commander';
import type { MeterOptions } from '../collect/meter/meter.js';
import { printable } from '../render/escape.js';
import { addExamples } from './options.js';

const MAX_PORT = 65_535;
const MAX_DRAIN_SECONDS = 3600;

export function addMeterCommand(program: Command): void {
  const command = program
    .command('meter')
    .description('run a harness and log each provider request, so that its total can be proved')
    .usage('--out <file> [options] -- <command> [argument...]')
    .argument('<command>', 'it gets ANTHROPIC_BASE_URL and OPENAI_BASE_URL, set to the meter')
    .argument('[argument...]', "in these, {meter} stands for the meter's URL")
    .requiredOption('--out <file>', 'the attempt log to write; it must not exist')
    .option(
      '--port <number>',
      'listen on this loopback port (default: any free one)',
      upTo(MAX_PORT),
    )
    .option('--upstream <name=url...>', 'forward {meter}/NAME to URL')
    .option('--trace <path...>', 'link the log to the runs that the command adds here')
    .option(
      '--drain <seconds>',
      'read on this long in replies that the harness has left',
      upTo(MAX_DRAIN_SECONDS),
    )
    .passThroughOptions()
    .action(run);
  addExamples(
    command,
    'fabric-usage meter --out run.jsonl -- claude -p "Fix the tests"',
    'fabric-usage meter --out run.jsonl -- codex exec -c openai_base_url={meter}/openai "Fix the tests"',
  );
}

async function run(command: string, args: string[], flags: MeterOptions): Promise<void> {
  const [{ meter }, { resultLine }] = await Promise.all([
    import('../collect/meter/meter.js'),
    import('../collect/meter/result-line.js'),
  ]);
  const metered = await meter(command, args, flags, process.env);
  process.exitCode = metered.status;
  // Unlike a plain write, this does not fail if the terminal or the pipe has gone.
  console.error(`fabric-usage: ${printable(resultLine(metered, flags))}`);
}

function upTo(most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It takes a whole number from 0 to ${most}.`);
  };
}
