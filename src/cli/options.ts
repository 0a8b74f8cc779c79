/** The arguments and options that several commands share. */
import { extname } from 'node:path';
import { Command, Option } from 'commander';
import { GROUPINGS, type Grouping } from '../analysis/group.js';
import { HARNESSES } from '../pipeline/audit.js';
import { amountParser, commaList, repeatable, type AmountFlags } from './values.js';

export interface InputFlags {
  since?: string;
  until?: string;
  tz?: string;
  project?: string[];
  harness?: string[];
  exclude?: string[];
  assume?: string[];
  prices?: string[];
  /** A second key comes in the same string, which the audit checks. */
  by?: Grouping;
}

export interface Flags<Format extends string> extends InputFlags {
  format: Format;
  output?: string;
  /** The configuration file that was used, or false for --no-config. */
  config?: string | false;
}

/** The file endings that are not a format's own name. */
const FORMAT_OF_ENDING: Record<string, string> = { md: 'markdown', htm: 'html', xml: 'junit' };

/** Commander's `Command`, with a method for each thing that our commands have in common. */
export class Cli extends Command {
  override createCommand(name?: string): Cli {
    return new Cli(name);
  }

  paths(): this {
    return this.argument(
      '[path...]',
      "files, folders, globs or - (default: the harnesses' own folders)",
    );
  }

  /** The first choice is the default. */
  choice(flags: string, help: string, choices: readonly string[]): this {
    return this.addOption(new Option(flags, help).choices(choices).default(choices[0]));
  }

  /** An option whose placeholder says how it is read: `<count>`, `<usd>` or `<percent>`. */
  amount(flags: AmountFlags, help: string): this {
    return this.option(flags, help, amountParser(flags));
  }

  by(help: string): this {
    return this.option('--by <key[,key]>', `${help}: ${GROUPINGS.join(', ')}`);
  }

  /** The options that choose the runs and their prices. */
  inputOptions(): this {
    return this.option(
      '--since <date>',
      'only calls from this date, month (2026-04), time or age (7d) on',
    )
      .option('--until <date>', 'only calls up to and including this date, month or time')
      .option('--tz <zone>', 'the time zone of dates, such as Europe/Paris or local (default: UTC)')
      .option('--project <names>', 'only runs in these repositories, by name or path', commaList)
      .option('--harness <names>', `only runs of: ${HARNESSES.join(', ')}`, commaList)
      .option(
        '--exclude <glob>',
        'leave out matching files, folders and tasks (repeatable)',
        repeatable,
      )
      .option('--assume <codes>', 'vouch for these blind spots, or for `all`', commaList)
      .option(
        '--prices <file>',
        "your own rates in NeMo Relay's format, or genai-prices' data.json (repeatable)",
        repeatable,
      );
  }

  /** The input options, and those for the output. The first format is the default. */
  sharedOptions(formats: object): this {
    const names = Object.keys(formats);
    const json = names.find((name) => name.startsWith('json'));
    return this.inputOptions()
      .choice('--format <name>', 'output format', names)
      .addOption(new Option('--json', `short for --format ${json}`).implies({ format: json }))
      .option('-o, --output <file>', 'write to this file, in the format that its ending names')
      .option('--config <file>', 'take defaults from this file (default: fabric-usage.json)')
      .option('--no-config', 'read no configuration file')
      .hook('preAction', () => takeFormatFromOutput(this, names));
  }

  examples(...lines: string[]): this {
    return this.addHelpText('after', ['\nExamples:', ...lines].join('\n  fabric-usage '));
  }
}

/** Whether the command line gave this option, itself or through one that implies it. */
export function isGivenAsFlag(command: Command, name: string): boolean {
  return ['cli', 'implied'].includes(command.getOptionValueSource(name) ?? '');
}

/** `--output usage.html` means a page, unless a flag names another format. */
function takeFormatFromOutput(command: Command, formats: readonly string[]): void {
  const { output = '' } = command.opts();
  const ending = extname(output).slice(1).toLowerCase();
  const format = FORMAT_OF_ENDING[ending] ?? ending;
  if (formats.includes(format) && !isGivenAsFlag(command, 'format'))
    command.setOptionValue('format', format);
}
