import { isObject, parseJson, type JsonObject } from '../json.js';

/**
 * How `fabric-usage meter` points one harness at itself. A harness's `meter.ts` exports these
 * members, and its extractor names that file: `meter: () => import('./meter.js')`.
 */
export interface MeterSetup {
  /** The names that the harness is started by: its executable, and its npm package without scope. */
  commands: readonly string[];
  /** Called only if the metered command is this harness. It must not change the user's files. */
  prepare(launch: Launch): LaunchChanges;
  /**
   * Another base URL for one request, if the harness would have chosen that by its credentials.
   * It is asked whatever the command is, since a script can start the harness.
   */
  reroute?(route: Route, headers: Readonly<Record<string, unknown>>): string | undefined;
}

/** A request for `/NAME/rest` at the meter goes to `UPSTREAM/rest`. */
export interface Route {
  name: string;
  upstream: URL;
}

/** The command as the user gave it, and what the meter offers to set it up. */
export interface Launch {
  /** What follows the harness's own name. */
  args: readonly string[];
  /** The user's variables, before the meter has set any. */
  env: NodeJS.ProcessEnv;
  home: string;
  cwd: string;
  /** The text of a settings file, or undefined if it cannot be read. */
  readFile(path: string): string | undefined;
  /** What the harness prints for other arguments, such as `--version`. Undefined if that fails. */
  outputOf(args: readonly string[]): string | undefined;
  /** Writes a private file that is deleted after the run, and returns its path. */
  writeScratchFile(name: string, text: string): string;
  /**
   * The base URL to give the harness in place of `upstream`, the one that it would have used.
   * `name` is the provider's, such as `anthropic`, `openai` or `gemini`: `--upstream NAME=URL` wins
   * over `upstream`. Leave `upstream` out for one of those three, to get the value of its SDK's
   * variable or else its public address. A URL that already leads to the meter comes back as it is.
   */
  route(name: string, upstream?: string): string;
  /** Where a URL that `route` returned leads. */
  upstreamOf(url: string): URL | undefined;
}

export interface LaunchChanges {
  /** Replaces the arguments. */
  args?: readonly string[];
  /** Set on top of the providers' variables, which the meter sets for any command. */
  env?: NodeJS.ProcessEnv;
  /** Where this run's own trace will be, if not in the extractor's `defaultPaths`. */
  traces?: readonly string[];
  /**
   * A sentence that names a setting which sends requests around the meter, and which could not be
   * overridden. It is printed as a warning, and under a cap the command is not started.
   */
  bypass?: string;
}

const STRING_OR_COMMENT = /("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[^]*?\*\//g;
const STRING_OR_LAST_COMMA = /("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])/g;

/** Reads JSON with comments and trailing commas. No text is no settings, and bad text is undefined. */
export function parseSettings(text: string | undefined): JsonObject | undefined {
  const json = text?.replace(STRING_OR_COMMENT, '$1').replace(STRING_OR_LAST_COMMA, '$1');
  const parsed = parseJson(json?.trim() || '{}');
  return isObject(parsed) ? parsed : undefined;
}

/** The arguments before any `--`. */
export function optionsIn(args: readonly string[]): readonly string[] {
  return args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
}

/** Each value of an option under any of its names, and the index of the argument after it. */
export function valuesOf(
  args: readonly string[],
  ...names: string[]
): { value: string; end: number }[] {
  const leads = names.map((name) => (name.startsWith('--') ? `${name}=` : `${name}=?`));
  const joined = new RegExp(`^(?:${leads.join('|')})(.+)`, 's');
  return optionsIn(args).flatMap((arg, at) => {
    const isApart = names.includes(arg);
    const value = isApart ? args[at + 1] : joined.exec(arg)?.[1];
    return value === undefined ? [] : [{ value, end: at + (isApart ? 2 : 1) }];
  });
}

export function lastValueOf(args: readonly string[], ...names: string[]): string | undefined {
  return valuesOf(args, ...names).at(-1)?.value;
}
