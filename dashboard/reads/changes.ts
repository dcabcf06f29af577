/** How runs differ in their settings. They are compared as written, and shown without what may be a secret. */
import type { Run } from '../../db/runs.js';
import { changedKeys } from '../../runtime/runs/changes.js';
import { hiderOf } from '../../runtime/runs/public-settings.js';
import { isMapping, type Mapping } from '../../spec/overrides.js';

/** The settings that set a run apart from its parent, as `--set` would take them. */
export function changesBetween(parent: Run, child: Run): string[] {
  const [before, after] = [parent, child].map(({ written: { name, rounds, remedies, ...rest } }) =>
    flattened(rest),
  );
  const hide = hiderOf(child);
  return changedKeys(before, after).map((key) => `${key}=${textOf(hide(after[key] ?? null, key))}`);
}

/** The settings on which a sweep's arms differ, given one run of each. A value is null where an arm leaves the default. */
export function settingsThatDiffer(arms: Run[]) {
  const settings = arms.map(({ written: { name, seed, ...rest } }) => flattened(rest));
  const keys = new Set(settings.flatMap((own) => changedKeys(settings[0], own)));
  const hiders = arms.map(hiderOf);
  return [...keys].map((key) => ({
    key,
    values: settings.map((own, arm) => (own[key] === undefined ? null : textOf(hiders[arm](own[key], key)))),
  }));
}

/** An event of a changed setting gives the values as JSON. */
export function withValuesHidden(run: Run, message: string): string {
  const hide = hiderOf(run);
  return message.replace(/"(?:[^"\\]|\\.)*"(:?)/g, (json, colon) =>
    colon ? json : textOf(hide(json.slice(1, -1))),
  );
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function flattened({ method, ...rest }: Mapping): Mapping {
  return Object.fromEntries(leavesOf({ method: isMapping(method) ? method : { name: method }, ...rest }));
}

function leavesOf(settings: Mapping, prefix = ''): [string, unknown][] {
  return Object.entries(settings).flatMap(([key, value]): [string, unknown][] =>
    isMapping(value) ? leavesOf(value, `${prefix}${key}.`) : [[prefix + key, value]],
  );
}
