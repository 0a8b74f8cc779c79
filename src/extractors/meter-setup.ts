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
