/** The index of a round: each problem with its page and its results, or those that a filter finds. */
import type { VNode } from 'preact';
import { roundLink, withQuery } from '../../links.js';
import { counted, visible, whole } from '../format.js';
import { Link, Loaded, Table } from '../parts.js';
import { useReply } from '../reply.js';

interface Props {
  run: string;
  round: number;
  split: string;
  wanted: string;
  /** Changes as the round's work is recorded. */
  revision: string;
}

export function Contents({ run, round, split, wanted, revision }: Props): VNode {
  const reply = useReply<'/runs/:run/rounds/:round/index'>(
    withQuery(`${roundLink(run, round)}/index`, { split, q: wanted }),
    {
      revision,
    },
  );
  return (
    <Loaded reply={reply}>
      {({ total, matches, problems }) => (
        <section class="contents">
          <p class="muted">
            {matches < total
              ? `${whole(matches)} of ${counted(total, 'problem')}`
              : counted(total, 'problem')}
            {problems.length < matches && `. The first ${problems.length} are listed; type to find others.`}
          </p>
          <Table name="Index" headings={['Problem', 'Text', 'Right', '#Page']}>
            {problems.map(({ id, opening, page, groups, wrongLabel }) => (
              <tr key={id}>
                <td class="id">
                  <Link to={roundLink(run, round, { split, problem: id })}>{visible(id)}</Link>
                </td>
                <td class="clipped" title={visible(opening)}>
                  {visible(opening)}
                </td>
                <td>
                  {groups
                    .map(
                      ({ policy, role, right, judged }) =>
                        judged > 0 && `${policy}${role ? ` as ${role}` : ''} ${right}/${judged}`,
                    )
                    .filter(Boolean)
                    .join(', ')}{' '}
                  {wrongLabel && <span class="pill bad">wrong pseudo-label</span>}
                </td>
                <td class="number">
                  <Link to={roundLink(run, round, { split, page })}>{page}</Link>
                </td>
              </tr>
            ))}
          </Table>
        </section>
      )}
    </Loaded>
  );
}
