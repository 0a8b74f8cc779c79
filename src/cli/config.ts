/**
 * `fabric-usage.json` holds defaults for options, under their long names:
 *
 *     { "tz": "local", "assume": ["codex_prewarm"], "max-cost": 5 }
 *
 * Its keys are read off the commands themselves, and each value goes through its option's own
 * parser. So a new option of `check` can be configured with no change here.
 */
import { existsSync, fstatSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { InvalidArgumentError, type Command, type Option } from 'commander';
import { unique } from '../collections.js';
import { InputError, messageOf } from '../errors.js';
import { readAllBytes } from '../input/bytes.js';
import { isObject, type JsonObject } from '../json.js';
import { isGivenAsFlag } from './options.js';

const FILE_NAME = 'fabric-usage.json';
/** A file that someone else left in the current folder must not decide what gets overwritten. */
const FLAGS_ONLY = ['output', 'config', 'no-config'];

/** Gives each option of `command` that no flag has set its value from the file, if there is one. */
export async function applyConfig(program: Command, command: Command): Promise<void> {
  if (!optionOf(command, 'config')) return;
  const named: string | false | undefined = command.getOptionValue('config');
  const path = named ?? findConfig();
  if (path === undefined || path === false) return;
  // The name is also a natural one for a report, as in `audit --json > fabric-usage.json`.
  if (named === undefined && isStdout(path)) return;
  try {
    const settings = await readConfig(path);
    if (named === undefined && 'schema_version' in settings) return;
    for (const [key, value] of Object.entries(settings)) {
      if (key !== '$schema') applySetting(program, command, key, value, dirname(path));
    }
  } catch (error) {
    const isRefusal = error instanceof InputError || error instanceof InvalidArgumentError;
    throw isRefusal ? new InputError(`${path}: ${error.message}`) : error;
  }
  command.setOptionValue('config', path);
}

/** The file's JSON Schema, for editors. */
export function configSchema(program: Command): object {
  const propertyOf = (option: Option): object => {
    const choices = choicesOf(program, option);
    const valueType = takesNumber(option) ? ['string', 'number'] : 'string';
    const one = choices ? { enum: choices } : { type: option.required ? valueType : 'boolean' };
    const form = takesList(option) ? { anyOf: [one, { type: 'array', items: one }] } : one;
    return { description: option.description, ...form };
  };
  return {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    title: FILE_NAME,
    description: 'Defaults for options, under their long names. A flag wins over the file.',
    type: 'object',
    properties: {
      $schema: { type: 'string' },
      ...Object.fromEntries(settingsOf(program).map((it) => [it.name(), propertyOf(it)])),
    },
    additionalProperties: false,
  };
}

function findConfig(): string | undefined {
  const { XDG_CONFIG_HOME, APPDATA } = process.env;
  const folder = XDG_CONFIG_HOME || APPDATA || join(homedir(), '.config');
  const places = [FILE_NAME, join(folder, 'fabric-usage', FILE_NAME), join(folder, FILE_NAME)];
  return places.find((path) => existsSync(path));
}

/** A shell's `>` has made the file, still empty, before the command starts. */
function isStdout(path: string): boolean {
  const [file, stdout] = [statSync(path), fstatSync(1)];
  return file.size === 0 && file.dev === stdout.dev && file.ino === stdout.ino;
}

async function readConfig(path: string): Promise<JsonObject> {
  if (!existsSync(path)) throw new InputError('no such file');
  let document: unknown;
  try {
    document = JSON.parse(new TextDecoder().decode(await readAllBytes(path)));
  } catch (error) {
    throw new InputError(`cannot be read as JSON (${messageOf(error).replaceAll(/\s+/g, ' ')})`);
  }
  if (isObject(document)) return document;
  throw new InputError('it must hold one object, such as { "tz": "local" }');
}

/** `check` has all the shared options, and the limits besides. */
function settingsOf(program: Command): Option[] {
  const options = program.commands.find((it) => it.name() === 'check')?.options ?? [];
  return options.filter((option) => !FLAGS_ONLY.includes(option.name()));
}

function applySetting(
  program: Command,
  command: Command,
  key: string,
  value: unknown,
  folder: string,
): void {
  const setting = settingsOf(program).find((it) => it.name() === key);
  if (!setting) throw new InputError(whyUnknown(key, settingsOf(program)));
  const texts = textsOf(setting, value, choicesOf(program, setting));
  const parsed = texts.reduce<unknown>((earlier, text) => {
    if (setting.flags.endsWith('<file>')) text = resolveFrom(folder, text);
    return setting.parseArg && !setting.argChoices ? setting.parseArg(text, earlier) : text;
  }, undefined);

  // A limit of `check` says nothing about another command's option of the same name.
  const isShared = program.commands.some((it) => it.name() === 'audit' && optionOf(it, key));
  const option = isShared || command.name() === 'check' ? optionOf(command, key) : undefined;
  // One file serves every command, and not every command has every format.
  if (!option || texts.some((text) => option.argChoices?.includes(text) === false)) return;
  const { implied } = option as Option & { implied?: object };
  const values = { [option.attributeName()]: parsed ?? value, ...(value === true && implied) };
  for (const [name, own] of Object.entries(values)) {
    if (!isGivenAsFlag(command, name)) command.setOptionValueWithSource(name, own, 'config');
  }
}

/** The value as it would be typed after the flag, once for each item of a list. */
function textsOf(option: Option, value: unknown, choices?: string[]): string[] {
  const refuse = (expected: string): never => {
    throw new InputError(`"${option.name()}" takes ${expected}; not ${JSON.stringify(value)}`);
  };
  if (!option.required) return typeof value === 'boolean' ? [] : refuse('true or false');
  const items: unknown[] = Array.isArray(value) && takesList(option) ? value : [value];
  return items.map((item) => {
    if (typeof item === 'number' && takesNumber(option)) return String(item);
    if (typeof item === 'string' && (choices?.includes(item) ?? true)) return item;
    const list = takesList(option) ? ' or a list of strings' : '';
    return refuse(choices?.join(', ') ?? `a string${takesNumber(option) ? ' or a number' : list}`);
  });
}

/**
 * Whether giving the option twice adds to its value. Such an option has a plural placeholder, as in
 * `<names>`, or says `repeatable` in its help.
 */
function takesList({ flags, description }: Option): boolean {
  return flags.endsWith('s>') || description.includes('repeatable');
}

function takesNumber({ flags }: Option): boolean {
  return /<(?:count|usd|percent)>/.test(flags);
}

/** The choices that any command has for this option. */
function choicesOf(program: Command, option: Option): string[] | undefined {
  const all = program.commands.flatMap((it) => optionOf(it, option.name())?.argChoices ?? []);
  return option.argChoices && unique(all);
}

function whyUnknown(key: string, settings: readonly Option[]): string {
  if (FLAGS_ONLY.includes(key)) return `"${key}" can only be given as a flag`;
  const letters = (name: string): string => name.toLowerCase().replace(/[^a-z]|s$/g, '');
  const names = settings.map((it) => it.name());
  const meant = names.find((name) => letters(name) === letters(key));
  return `unknown key "${key}"; ${meant ? `write "${meant}"` : `the keys are ${names.join(', ')}`}`;
}

/** A path in the file means the same from whatever folder the command is run. */
function resolveFrom(folder: string, path: string): string {
  if (path.startsWith('~/')) return join(homedir(), path.slice(2));
  return isAbsolute(path) ? path : join(folder, path);
}

function optionOf(command: Command, name: string): Option | undefined {
  return command.options.find((option) => option.name() === name);
}
