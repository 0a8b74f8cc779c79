import { setImmediate } from 'node:timers/promises';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

/** Runs `cleanUp` if the process exits or a signal ends it, until the returned function is called. */
export function beforeAnyExit(cleanUp: () => void): () => Promise<void> {
  const stopListening = (): void => {
    process.off('exit', cleanUp);
    for (const signal of SIGNALS) process.off(signal, onSignal);
  };
  const onSignal = (signal: NodeJS.Signals): void => {
    // A program that handles the signal itself either goes on, or exits.
    if (process.listenerCount(signal) > 1) return;
    cleanUp();
    stopListening();
    process.kill(process.pid, signal);
  };
  process.on('exit', cleanUp);
  for (const signal of SIGNALS) process.prependListener(signal, onSignal);
  return async () => {
    // A signal that came meanwhile needs a whole turn of the event loop, or it would be lost.
    await setImmediate().then(() => setImmediate());
    stopListening();
  };
}
