/** How counts, dollars and shares are written for people. */

/** `toLocaleString` would load the locale data, which takes longer than a small audit. */
export function digits(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(?:\d{3})+$)/g, ',');
}

export function counted(count: number, noun: string): string {
  return `${digits(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Such as 950, 79.5k, 535k or 412.3M. */
export function roughly(count: number): string {
  if (count < 1000) return digits(count);
  if (count < 99_950) return `${(count / 1e3).toFixed(1)}k`;
  if (count < 999_500) return `${Math.round(count / 1e3)}k`;
  return count < 999_950_000 ? `${(count / 1e6).toFixed(1)}M` : `${(count / 1e9).toFixed(1)}B`;
}

/** Writes an amount of nano-USD. `isFloor` makes it a lower bound, and so rounds it down. */
export type Money = (nanoUsd: number, isFloor?: boolean) => string;

/** For a column of amounts, which line up only if all have the same number of places. */
export function moneyUpTo(largestNanoUsd: number): Money {
  const places = largestNanoUsd < 1e9 ? 4 : 2;
  const unit = 10 ** (9 - places);
  const units = (count: number): string =>
    `$${digits(Math.floor(count / 10 ** places))}.${String(count % 10 ** places).padStart(places, '0')}`;
  return (nanoUsd, isFloor = false) => {
    if (isFloor) return `≥${units(Math.floor(nanoUsd / unit))}`;
    return nanoUsd > 0 && nanoUsd < unit / 2 ? `<${units(1)}` : units(Math.round(nanoUsd / unit));
  };
}

/** Cents, or four places for amounts under ten dollars. Only zero is shown as zero. */
export function dollars(nanoUsd: number): string {
  if (nanoUsd > 0 && nanoUsd < 50_000) return '<$0.0001';
  const amount = nanoUsd / 1e9;
  const [whole, fraction] = amount.toFixed(amount < 10 ? 4 : 2).split('.');
  return `$${digits(Number(whole))}.${fraction}`;
}

export function percent(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}

/** What may be missing, as a share of the floor. It is rounded up, as --tolerate would need it. */
export function shareMissing(allowance: number, floor: number): string {
  const tenths = Math.ceil((allowance * 1000) / floor);
  return `+${tenths < 100 ? (tenths / 10).toFixed(1) : digits(Math.ceil(tenths / 10))}%`;
}
