/** The options that several commands share. */
import { extname } from 'node:path';
import { Option, type Command } from 'commander';
import { GROUPINGS } from '../analysis/group.js';
import { HARNESSES } from '../pipeline/audit.js';

export interface InputFlags {
  since?: string;
  until?: string;
  tz?: string;
  project?: string[];
  harness?: string[];
  exclude?: string[];
  assume?: string[];
  prices?: string[];
}

export interface OutputFlags<Format extends string> {
  format: Format;
  output?: string;
  /** The configuration file that was used, or false for --no-config. */
  config?: string | false;
}

/** The file endings that are not a format's own name. */
const FORMAT_OF_ENDING: Record<string, string> = { md: 'markdown', htm: 'html', xml: 'junit' };

export const PATHS_HELP = "files, folders, globs or - (default: the harnesses' own folders)";

export function addInputOptions(command: Command): Command {
  return command
    .option('--since <date>', 'only calls from this date, month (2026-04), time or age (7d) on')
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

/** The options that choose the runs, and those for the output. The first format is the default. */
export function addSharedOptions(command: Command, formats: readonly string[]): Command {
  const json = formats.find((format) => format.startsWith('json'));
  return addInputOptions(command)
    .addOption(new Option('--format <name>', 'output format').choices(formats).default(formats[0]))
    .addOption(new Option('--json', `short for --format ${json}`).implies({ format: json }))
    .option('-o, --output <file>', 'write to this file, in the format that its ending names')
    .option('--config <file>', 'take defaults from this file (default: fabric-usage.json)')
    .option('--no-config', 'read no configuration file')
    .hook('preAction', () => takeFormatFromOutput(command, formats));
}

/** `--output usage.html` means a page, unless a flag names another format. */
function takeFormatFromOutput(command: Command, formats: readonly string[]): void {
  const source = command.getOptionValueSource('format');
  if (source === 'cli' || source === 'implied') return;
  const ending = extname(command.getOptionValue('output') ?? '')
    .slice(1)
    .toLowerCase();
  const format = FORMAT_OF_ENDING[ending] ?? ending;
  if (formats.includes(format)) command.setOptionValue('format', format);
}

export function addByOption(command: Command, help: string): Command {
  return command.option('--by <key[,key]>', `${help}: ${GROUPINGS.join(', ')}`);
}

export function addExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText('after', ['\nExamples:', ...examples].join('\n  '));
}

/**
 * Whether giving the option twice adds to its value. Such an option has a plural placeholder, as in
 * `<names>`, or says `repeatable` in its help.
 */
export function takesList({ flags, description }: Option): boolean {
  return flags.endsWith('s>') || description.includes('repeatable');
}

export function commaList(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(',').map((item) => item.trim())];
}

export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
