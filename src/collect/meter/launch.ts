/** Turns the user's command into one whose model requests go to the meter. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { extractors } from '../../extractors/index.js';
import type { LaunchChanges } from '../../extractors/meter-setup.js';
import { newSurroundings } from '../../pipeline/surroundings.js';
import type { Command } from './child.js';
import { withoutProxyToMeter } from './connections.js';
import { isMeter, Routes } from './routes.js';

const PLACEHOLDER = '{meter}';

/** Commands that start the one named in their arguments, as in `timeout 600 npx HARNESS`. */
const STARTERS = ['bunx', 'env', 'nice', 'nohup', 'npx', 'pnpx', 'time', 'timeout'];
/** What may stand between a starter and its command: an option, a number or `NAME=VALUE`. */
const STARTER_ARGUMENT = /^(?:-|[\d.]+[smhd]?$|\w+=)/;
/** An option with a value in the next word, as in `env -u NAME` and `timeout -s KILL`. */
const OPTION_AND_VALUE = /^(?:(?:-u|--unset) \w+|(?:-s|--signal) [A-Z\d]+)$/;
const UNSET_OPTION = /^(?:-u|--unset)$/;
const CLEAR_OPTION = /^(?:-i?|--ignore-environment)$/;

export interface Prepared extends Command, Pick<LaunchChanges, 'bypass'> {
  routes: Routes;
  /** Where the harness keeps its own traces. Empty if the command is not a known harness. */
  traces: readonly string[];
}

/** A folder for the files that a set-up hands to its harness. It is made only if one is written. */
export class ScratchFolder {
  #path: string | undefined;

  write(name: string, text: string): string {
    const file = join((this.#path ??= mkdtempSync(join(tmpdir(), 'fabric-usage-'))), name);
    writeFileSync(file, text, { mode: 0o600 });
    return file;
  }

  remove(): void {
    if (this.#path) rmSync(this.#path, { recursive: true, force: true });
  }
}

export async function prepare(
  given: Command,
  options: { meterUrl: string; upstreams: readonly string[]; scratch: ScratchFolder },
): Promise<Prepared> {
  const { meterUrl, upstreams, scratch } = options;
  const setups = await Promise.all(extractors.map((extractor) => extractor.meter?.()));
  const words = given.words.map((word) => word.replaceAll(PLACEHOLDER, meterUrl));
  const at = programIndex(words);
  const starter = words.slice(0, at + 1);

  // What `env NAME=VALUE` sets would outrank our variables, so it is taken over like them.
  const assigned = starter.map(assignmentIn).filter((it) => it !== undefined);
  const unset = starter.filter((_, index) => UNSET_OPTION.test(starter[index - 1] ?? ''));
  const inherited = Object.entries(given.env).filter(([name]) => !unset.includes(name));
  const ownEnv = Object.fromEntries([...inherited, ...assigned]);
  const elsewhere = assigned.filter(([, value]) => !isMeter(value, meterUrl));
  const addresses = Object.fromEntries([...inherited, ...elsewhere]);
  const known = setups.filter((setup) => setup !== undefined);
  const routes = new Routes(meterUrl, addresses, upstreams, known);

  const withChanges = (changes: LaunchChanges): Prepared => {
    const reassigned = starter.map((word) => {
      const [name = '', value = ''] = assignmentIn(word) ?? [];
      const routed = isMeter(value, meterUrl) ? undefined : routes.variables[name];
      const replacement = changes.env?.[name] ?? routed;
      return replacement === undefined ? word : `${name}=${replacement}`;
    });
    const changed = [...reassigned, ...(changes.args ?? words.slice(at + 1))];
    // A command that gets the meter's address as an argument needs no variable.
    const removal = changed.some((word) => word.includes(meterUrl))
      ? undefined
      : starter.find((it) => CLEAR_OPTION.test(it) || (unset.includes(it) && changes.env?.[it]));
    return {
      words: changed,
      env: { ...withoutProxyToMeter({ ...given.env, ...routes.variables }), ...changes.env },
      routes,
      traces: changes.traces ?? [],
      bypass:
        changes.bypass ??
        (removal && `env removes the meter's address (${removal}); put env before fabric-usage`),
    };
  };

  const setup = setups.find((it) => it?.commands.includes(nameOf(words[at] ?? '')));
  if (!setup) return withChanges({ bypass: routes.bypass });
  const home = ownEnv.HOME || homedir();
  const changes = setup.prepare({
    args: words.slice(at + 1),
    env: ownEnv,
    home,
    cwd: process.cwd(),
    readFile: readIfThere,
    outputOf: (others) => outputOf([...starter, ...others], given.env),
    writeScratchFile: (name, text) => scratch.write(name, text),
    route: (name, upstream) => routes.open(name, upstream),
    upstreamOf: (url) => routes.upstreamOf(url),
  });
  const extractor = extractors[setups.indexOf(setup)];
  const traces = changes.traces ?? extractor?.defaultPaths?.(ownEnv, home, newSurroundings());
  return withChanges({ ...changes, traces });
}

/** Where the program itself stands, after any starters and their arguments. */
function programIndex(words: readonly string[]): number {
  return words.findIndex((word, index) => {
    const isValue = OPTION_AND_VALUE.test(`${words[index - 1]} ${word}`);
    return !isValue && !STARTERS.includes(nameOf(word)) && !STARTER_ARGUMENT.test(word);
  });
}

/** `/usr/bin/tool`, `tool.exe` and `@maker/tool@latest` are all `tool`. */
function nameOf(word: string): string {
  return basename(word).replace(/@.*|\.(?:exe|[cm]?js)$/i, '');
}

function assignmentIn(word: string): [string, string] | undefined {
  const [, name, value = ''] = /^(\w+)=(.*)$/s.exec(word) ?? [];
  return name === undefined ? undefined : [name, value];
}

function outputOf([program = '', ...args]: string[], env: NodeJS.ProcessEnv): string | undefined {
  const { status, stdout } = spawnSync(program, args, { env, encoding: 'utf8', timeout: 60_000 });
  return status === 0 ? stdout : undefined;
}

function readIfThere(path: string): string | undefined {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch {
    return undefined;
  }
}
