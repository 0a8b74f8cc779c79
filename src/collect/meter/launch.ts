/** Turns the user's command into one whose model requests go to the meter. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import type { Extractor } from '../../extractors/extractor.js';
import { extractors } from '../../extractors/index.js';
import type { LaunchChanges, MeterSetup } from '../../extractors/meter-setup.js';
import { newSurroundings } from '../../pipeline/surroundings.js';
import type { Command } from './child.js';
import { withoutProxyToMeter } from './connections.js';
import { Routes } from './routes.js';

const PLACEHOLDER = '{meter}';

/** Commands that start the one named in their arguments, as in `timeout 600 npx HARNESS`. */
const STARTERS = ['bunx', 'env', 'nice', 'nohup', 'npx', 'pnpx', 'time', 'timeout'];
/** What may stand between a starter and its command: an option, a number or `NAME=VALUE`. */
const STARTER_ARGUMENT = /^(?:-|[\d.]+[smhd]?$|\w+=)/;

interface Harness {
  extractor: Extractor;
  setup: MeterSetup;
}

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
  const harnesses = await loadHarnesses();
  const setups = harnesses.map(({ setup }) => setup);
  const routes = new Routes(meterUrl, given.env, upstreams, setups);
  const words = given.words.map((word) => word.replaceAll(PLACEHOLDER, meterUrl));
  const env = withoutProxyToMeter({ ...given.env, ...routes.variables });

  const at = words.findIndex((it) => !STARTERS.includes(nameOf(it)) && !STARTER_ARGUMENT.test(it));
  const harness = harnesses.find(({ setup }) => setup.commands.includes(nameOf(words[at] ?? '')));
  if (!harness) return { words, env, routes, traces: [], bypass: routes.bypass };

  // What `env NAME=VALUE` sets is part of the harness's settings, and would outrank our variables.
  const starter = words.slice(0, at + 1);
  const assigned = Object.fromEntries(starter.map(assignmentIn).filter((it) => it !== undefined));
  const ownEnv = { ...given.env, ...assigned };
  const home = ownEnv.HOME || homedir();
  const args = words.slice(at + 1);
  const changes = harness.setup.prepare({
    args,
    env: ownEnv,
    home,
    cwd: process.cwd(),
    readFile: readIfThere,
    outputOf: (others) => outputOf([...starter, ...others], given.env),
    writeScratchFile: (name, text) => scratch.write(name, text),
    route: (name, upstream) => routes.open(name, upstream),
    upstreamOf: (url) => routes.upstreamOf(url),
  });
  const reassigned = starter.map((word) => {
    const [name = ''] = assignmentIn(word) ?? [];
    return changes.env?.[name] === undefined ? word : `${name}=${changes.env[name]}`;
  });
  return {
    words: [...reassigned, ...(changes.args ?? args)],
    env: { ...env, ...changes.env },
    routes,
    traces:
      changes.traces ?? harness.extractor.defaultPaths?.(ownEnv, home, newSurroundings()) ?? [],
    bypass: changes.bypass,
  };
}

async function loadHarnesses(): Promise<Harness[]> {
  const all = await Promise.all(
    extractors.map(async (extractor) => ({ extractor, setup: await extractor.meter?.() })),
  );
  return all.filter((it): it is Harness => it.setup !== undefined);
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
