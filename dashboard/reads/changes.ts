import { changedKeys } from '../../runtime/runs/changes.js';
import { isMapping, type Mapping } from '../../spec/overrides.js';

/** The command may hold a secret, which is why packs leave it out too. */
export function withNotifyHidden(settings: Mapping): Mapping {
  return settings.notify ? { ...settings, notify: '(hidden)' } : settings;
}

/** The settings that set a run apart from its parent, as `--set` would take them. */
export function changesBetween(parent: Mapping, child: Mapping): string[] {
  const [before, after] = [parent, child].map(({ name, rounds, remedies, ...rest }) => flattened(rest));
  return changedKeys(before, after).map((key) => `${key}=${textOf(withNotifyHidden(after)[key] ?? null)}`);
}

/** The settings on which a sweep's arms differ, given one run of each. A value is null where an arm leaves the default. */
export function settingsThatDiffer(arms: Mapping[]) {
  const settings = arms.map(({ name, seed, ...rest }) => flattened(rest));
  const keys = new Set(settings.flatMap((own) => changedKeys(settings[0], own)));
  return [...keys].map((key) => ({
    key,
    values: settings.map((own) => (own[key] === undefined ? null : textOf(withNotifyHidden(own)[key]))),
  }));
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
