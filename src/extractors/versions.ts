/** A number that orders versions such as `2.1.294`; undefined for anything else. */
export function versionRank(version: unknown): number | undefined {
  const parts = typeof version === 'string' ? /^v?(\d+)\.(\d+)(?:\.(\d+))?/.exec(version) : null;
  if (!parts) return undefined;
  return Number(parts[1]) * 1e10 + Number(parts[2]) * 1e5 + Number(parts[3] ?? 0);
}

export function release(version: `${number}.${number}` | `${number}.${number}.${number}`): number {
  return versionRank(version) ?? NaN;
}
