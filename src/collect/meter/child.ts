import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { accessSync, constants as files } from 'node:fs';
import { constants } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isatty } from 'node:tty';
import type { Outcome } from '../../accounting/evidence.js';
import { faultOf, InputError } from '../../errors.js';

const SIGNALS = ['SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2'] as const;
const KEYBOARD_SIGNALS: readonly NodeJS.Signals[] = ['SIGINT', 'SIGQUIT'];
const NOHUP = '/usr/bin/nohup';
const POLL_MS = 100;

export interface Command {
  /** The program, and then its arguments. */
  words: readonly string[];
  env: NodeJS.ProcessEnv;
}

export interface Exit {
  /** As a shell gives it: 128 plus the signal's number, if one ended the child. */
  status: number;
  outcome: Outcome;
}

/** The metered command, on this process's own stdin, stdout and stderr. */
export class Child {
  /** Rejects if the command could not be started. */
  readonly exited: Promise<Exit>;
  readonly #process: ChildProcess;

  constructor({ words, env }: Command) {
    // `nohup` would report a missing program as if that program had run and failed.
    const isShielded = mayBeUnderNohup() && isRunnable(NOHUP) && isOnPath(words[0] ?? '', env);
    const [program = '', ...args] = isShielded ? [NOHUP, ...words] : words;
    const child = (this.#process = spawn(program, args, { env, stdio: 'inherit' }));
    this.exited = new Promise((resolve, reject) => {
      child.on('error', ({ code }: NodeJS.ErrnoException) => {
        const why = code === 'ENOENT' ? 'command not found' : faultOf(code);
        if (child.pid === undefined) reject(new InputError(`cannot run ${program}: ${why}`));
      });
      child.on('exit', (code, signal) => {
        if (signal) resolve({ status: 128 + constants.signals[signal], outcome: 'cancelled' });
        else resolve({ status: code ?? 1, outcome: code === 0 ? 'succeeded' : 'failed' });
      });
    });
  }

  /** A terminal signals the child itself, and to most harnesses a second Ctrl-C means "quit now". */
  handOn(signal: NodeJS.Signals): void {
    const cameFromTerminal = KEYBOARD_SIGNALS.includes(signal) && [0, 1, 2].some(isatty);
    if (!cameFromTerminal) this.#process.kill(signal);
  }

  /**
   * Ends all that the command has started too, since a shell script passes nothing on. A script can
   * die of SIGTERM while its program ignores it, so each process is followed until it is gone.
   */
  async terminate(killAfterMs: number): Promise<void> {
    const { pid } = this.#process;
    const hasExited = (): boolean => (this.#process.exitCode ?? this.#process.signalCode) !== null;
    if (pid === undefined || hasExited()) return;
    let family = familyOf([pid]) ?? [pid];
    signalAll(family, 'SIGTERM');
    const deadline = Date.now() + killAfterMs;
    while (family.length > 0 && Date.now() < deadline) {
      await sleep(POLL_MS);
      family = familyOf(family) ?? (hasExited() ? [] : [pid]);
    }
    signalAll(family, 'SIGKILL');
  }
}

function signalAll(pids: readonly number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // It has just ended by itself.
    }
  }
}

/** While `work` runs, the signals that would end this process go to `handle` instead. */
export async function withSignalHandler<Result>(
  handle: (signal: NodeJS.Signals) => void,
  work: () => Promise<Result>,
): Promise<Result> {
  const ignoresHangUp = mayBeUnderNohup();
  const listener = (signal: NodeJS.Signals): void => {
    if (signal !== 'SIGHUP' || !ignoresHangUp) handle(signal);
  };
  for (const signal of SIGNALS) process.on(signal, listener);
  try {
    return await work();
  } finally {
    for (const signal of SIGNALS) process.off(signal, listener);
  }
}

/**
 * `nohup` tells a process to ignore SIGHUP, but Node undoes that as it starts, for itself and its
 * children, and keeps no record. The one sign left is that `nohup` takes the standard streams off
 * the terminal (on macOS, all but stdin). So a meter with no terminal acts as if under `nohup`.
 */
function mayBeUnderNohup(): boolean {
  return !(process.platform === 'darwin' ? [1, 2] : [0, 1, 2]).some(isatty);
}

function isOnPath(program: string, env: NodeJS.ProcessEnv): boolean {
  if (program.includes('/')) return isRunnable(program);
  const folders = (env.PATH ?? '/usr/bin:/bin').split(delimiter);
  return folders.some((folder) => isRunnable(join(folder, program)));
}

function isRunnable(path: string): boolean {
  try {
    accessSync(path, files.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Those of these processes that still run, and their descendants. Undefined where there is no `ps`. */
function familyOf(pids: readonly number[]): number[] | undefined {
  const columns = ['-o', 'pid=', '-o', 'ppid=', '-o', 'stat='];
  const listing = spawnSync('ps', ['-A', ...columns], { encoding: 'utf8' }).stdout;
  if (!listing) return undefined;
  // A process in state Z has ended, and only waits for its parent to notice.
  const running = [...listing.matchAll(/(\d+) +(\d+) +[^Z\s]/g)].map(([, pid, parent]) => ({
    pid: Number(pid),
    parent: Number(parent),
  }));
  const family = new Set(pids.filter((pid) => running.some((it) => it.pid === pid)));
  for (const member of family) {
    for (const { pid, parent } of running) if (parent === member) family.add(pid);
  }
  return [...family];
}
