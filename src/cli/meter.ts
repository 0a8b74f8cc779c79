import type { Command } from 'commander';

// Not built yet.
export function addMeterCommand(_program: Command): void {}
