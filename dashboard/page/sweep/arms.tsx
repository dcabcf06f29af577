/** How a sweep's runs stand, and the settings that set its arms apart. */
import type { VNode } from 'preact';
import { collapsesLink, runLink } from '../../links.js';
import { counted } from '../format.js';
import { CollapsePill, Link, Progress, Prose, Setting, Table } from '../parts.js';
import type { ReplyOf, RunRow } from '../reply.js';
import { seriesColour } from '../theme.js';

type SweepReply = ReplyOf<'/sweeps/:sweep'>;

/** A run that was rolled back is still shown with its sweep, but only the fork that took its place counts. */
export function currentOf(runs: RunRow[]): RunRow[] {
  return runs.filter(({ replaced }) => !replaced);
}

export function sizeOf(runs: RunRow[]): string {
  const arms = new Set(runs.map(({ variant }) => variant)).size;
  return `${counted(arms, 'arm')} and ${counted(currentOf(runs).length, 'run')}`;
}

export function Statuses({ runs }: { runs: RunRow[] }): VNode {
  const statuses = currentOf(runs).map(({ status }) => status);
  const collapsed = runs.filter((run) => run.collapsed);
  const rolledBack = currentOf(runs).filter(({ rollback }) => rollback).length;
  return (
    <span class="pills">
      {[...new Set(statuses)].map((status) => (
        <span class={`pill ${status}`}>
          {statuses.filter((other) => other === status).length} {status}
        </span>
      ))}
      {collapsed.length > 0 && <CollapsePill runs={collapsed}>{collapsed.length} collapsed</CollapsePill>}
      {rolledBack > 0 && <span class="pill warn">{rolledBack} rolled back</span>}
    </span>
  );
}

export function TotalProgress({ runs }: { runs: RunRow[] }): VNode {
  const total = (key: 'roundsDone' | 'rounds'): number =>
    currentOf(runs).reduce((sum, run) => sum + run[key], 0);
  return <Progress done={total('roundsDone')} of={total('rounds')} />;
}

/** Runs that stopped for the same reason are told once. */
export function Failures({ runs }: { runs: RunRow[] }): VNode | null {
  const reasons = [...new Set(currentOf(runs).flatMap(({ reason }) => reason ?? []))];
  if (reasons.length === 0) return null;
  return (
    <ul class="notice bad failures" aria-label="Failures">
      {reasons.map((reason) => (
        <li>
          {runs
            .filter((run) => run.reason === reason)
            .map(({ name }, index) => (
              <>
                {index > 0 && ', '}
                <Link to={runLink(name)}>{name}</Link>
              </>
            ))}
          : <Prose text={reason} />
        </li>
      ))}
    </ul>
  );
}

export function Arms({ sweep: { runs, arms, settings } }: { sweep: SweepReply }): VNode {
  return (
    <section>
      <h2>
        Arms <span class="muted">Each seed leads to its run.</span>
      </h2>
      <Table name="Arms" headings={['Arm', 'Settings that differ', 'Rounds', 'Seeds']}>
        {arms.map((arm, index) => {
          const own = runs.filter(({ variant }) => variant === arm);
          return (
            <tr key={arm}>
              <td class="wraps">
                <span class="dot" style={{ color: seriesColour(index) }} /> <Setting text={arm} />
              </td>
              <td class="wraps">
                {settings.map(({ key, values }) => (
                  <code class={values[index] === null ? 'setting muted' : 'setting'}>
                    <Setting text={values[index] === null ? `${key} (default)` : `${key}=${values[index]}`} />
                  </code>
                ))}
              </td>
              <td>
                <TotalProgress runs={own} />
              </td>
              <td>
                <span class="pills">
                  {own.map((run) => (
                    <Seed run={run} />
                  ))}
                </span>
              </td>
            </tr>
          );
        })}
      </Table>
    </section>
  );
}

function Seed({ run }: { run: RunRow }): VNode {
  const { name, seed, status, collapsed, rollback, roundsDone, rounds } = run;
  const states = [status !== 'completed' && status, collapsed && 'collapse', rollback && 'rolled back'];
  return (
    <Link
      class={`pill ${collapsed ? 'bad' : status}`}
      to={collapsed ? collapsesLink([name]) : runLink(name)}
      title={`${name}: ${roundsDone} of ${counted(rounds, 'round')}`}
    >
      {[String(seed), ...states].filter(Boolean).join(' · ')}
    </Link>
  );
}
