import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  rmSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { Random } from './random.mjs';

const FIRST_DAY = Date.UTC(2026, 9, 1);

/**
 * Calls `session` until the folder holds `bytes`, and returns the ledger of what it billed.
 * A tree that is already there is reused.
 */
export function buildTree(
  folder,
  session,
  { bytes, medianFile = 100_000, spread = 1.6, seed = 1 },
) {
  const ledgerFile = `${folder}.json`;
  if (existsSync(ledgerFile)) return JSON.parse(readFileSync(ledgerFile, 'utf8'));
  rmSync(folder, { recursive: true, force: true });
  const random = new Random(seed);
  const ledger = { folder, bytes: 0, files: 0, calls: 0, input: 0, output: 0 };
  const bill = (input, output, calls = 1) => {
    ledger.input += input;
    ledger.output += output;
    ledger.calls += calls;
  };
  const write = (name) => openFile(join(folder, name), ledger);
  while (ledger.bytes < bytes) {
    const size = Math.min(random.longTailed(medianFile, spread), bytes - ledger.bytes);
    session(random, {
      bytes: size,
      start: FIRST_DAY + random.below(90 * 86_400) * 1000,
      write,
      bill,
    });
  }
  writeFileSync(ledgerFile, JSON.stringify(ledger));
  return ledger;
}

function openFile(path, ledger) {
  mkdirSync(dirname(path), { recursive: true });
  const descriptor = openSync(path, 'w');
  ledger.files++;
  return {
    bytes: 0,
    addLine(line) {
      const written = writeSync(descriptor, `${line}\n`);
      this.bytes += written;
      ledger.bytes += written;
    },
    add(record) {
      this.addLine(JSON.stringify(record));
    },
    close: () => closeSync(descriptor),
  };
}
