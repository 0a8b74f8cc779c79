import { InvalidArgumentError, type Command } from 'commander';
import type { MeterOptions } from '../collect/meter/meter.js';
import { addExamples, repeatable } from './options.js';
import { say } from './output.js';
import { costLimit, tokenLimit } from './values.js';

const MAX_PORT = 65_535;
const MAX_DRAIN_SECONDS = 3600;

export function addMeterCommand(program: Command): void {
  const command = program
    .command('meter')
    .description('run a harness and log each model request, for an exact total and a hard cap')
    .usage('[options] -- <command> [argument...]')
    .argument('<command>', "a harness, or any program that reads its provider's base URL variable")
    .argument('[argument...]', "in these, {meter} stands for the meter's URL")
    .option('--max-cost <usd>', 'stop the run at this estimated cost', costLimit)
    .option('--max-tokens <count>', 'stop the run at this many tokens', tokenLimit)
    .option('--prices <file>', 'your own rates, for --max-cost (repeatable)', repeatable)
    .option(
      '--out <file>',
      'the log to write; it must not exist (default: meter-DATE-TIME-ID.jsonl)',
    )
    .option(
      '--port <number>',
      'listen on this loopback port (default: any free one)',
      upTo(MAX_PORT),
    )
    .option('--upstream <name=url...>', 'forward {meter}/NAME to URL')
    .option(
      '--trace <path...>',
      "link the log to the runs added here (default: the harness's folder)",
    )
    .option(
      '--drain <seconds>',
      'read on this long in replies that the harness has left',
      upTo(MAX_DRAIN_SECONDS),
    )
    .passThroughOptions()
    .action(run);
  addExamples(
    command,
    'fabric-usage meter -- claude -p "Fix the tests"',
    'fabric-usage meter --max-cost 5 --out run.jsonl -- codex exec "Fix the tests"',
  );
}

async function run(command: string, args: string[], flags: MeterOptions): Promise<void> {
  const [{ meter }, { resultLine }] = await Promise.all([
    import('../collect/meter/meter.js'),
    import('../collect/meter/result-line.js'),
  ]);
  const metered = await meter(
    { words: [command, ...args], env: process.env },
    { ...flags, warn: say },
  );
  process.exitCode = metered.status;
  say(resultLine(metered, flags));
}

function upTo(most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It takes a whole number from 0 to ${most}.`);
  };
}
