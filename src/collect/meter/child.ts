import { spawn, type ChildProcess } from 'node:child_process';
import { constants } from 'node:os';
import { isatty } from 'node:tty';
import type { Outcome } from '../../accounting/evidence.js';
import { InputError } from '../../errors.js';

const SIGNALS = ['SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2'] as const;
const KEYBOARD_SIGNALS: readonly NodeJS.Signals[] = ['SIGINT', 'SIGQUIT'];

export interface Exit {
  /** As a shell gives it: 128 plus the signal's number, if one ended the child. */
  status: number;
  outcome: Outcome;
}

/** Runs a command on this process's own stdin, stdout and stderr, and hands signals on to it. */
export function runChild(command: string, args: string[], env: NodeJS.ProcessEnv): Promise<Exit> {
  let child: ChildProcess | undefined;
  return withSignalHandler(
    (signal) => void (cameFromTerminal(signal) || child?.kill(signal)),
    () => exitOf((child = spawn(command, args, { env, stdio: 'inherit' }))),
  );
}

/** While `work` runs, the signals that would end this process go to `handle` instead. */
export async function withSignalHandler<Result>(
  handle: (signal: NodeJS.Signals) => void,
  work: () => Promise<Result>,
): Promise<Result> {
  for (const signal of SIGNALS) process.on(signal, handle);
  try {
    return await work();
  } finally {
    for (const signal of SIGNALS) process.off(signal, handle);
  }
}

function exitOf(child: ChildProcess): Promise<Exit> {
  return new Promise((resolve, reject) => {
    child.on('error', ({ code }: NodeJS.ErrnoException) => {
      if (child.pid === undefined) reject(new InputError(`cannot run ${child.spawnfile}: ${code}`));
    });
    child.on('exit', (code, signal) => {
      if (signal) resolve({ status: 128 + constants.signals[signal], outcome: 'cancelled' });
      else resolve({ status: code ?? 1, outcome: code === 0 ? 'succeeded' : 'failed' });
    });
  });
}

/** A terminal signals the child itself, and to most harnesses a second Ctrl-C means "quit now". */
function cameFromTerminal(signal: NodeJS.Signals): boolean {
  return KEYBOARD_SIGNALS.includes(signal) && [0, 1, 2].some(isatty);
}
