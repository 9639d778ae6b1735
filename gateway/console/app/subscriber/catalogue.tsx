import type { ReactNode } from 'react';
import { Link, useParams } from 'wouter';
import { useAll, useApi } from '../api/hooks.ts';
import { pathOf } from '../filters/conditions.ts';
import { Code } from '../ui/code.tsx';
import { sentence } from '../ui/format.tsx';
import { Badge, Card, Empty, Loaded, Page, Values } from '../ui/page.tsx';
import { exampleMatch, testablesOf } from './schema.ts';

export function Catalogue(): ReactNode {
  return (
    <Page title="Catalogue" about="The scenarios that you may subscribe to">
      <Loaded query={useAll('GET /v1/scenarios')}>
        {(scenarios) => {
          if (scenarios.length === 0)
            return (
              <Card>
                <Empty>You are not granted any scenario. Ask an admin.</Empty>
              </Card>
            );
          const sizeOf = (source: string): number =>
            scenarios.filter((scenario) => scenario.source === source).length;
          return [...new Set(scenarios.map(({ source }) => source))]
            .sort((a, b) => sizeOf(b) - sizeOf(a))
            .map((source) => (
              <section key={source} className="stack">
                <h2>{sentence(source)}</h2>
                <div className="tiles">
                  {scenarios
                    .filter((scenario) => scenario.source === source)
                    .map(({ id, kind, description }) => (
                      <Link key={id} href={`/catalogue/${id}`} className="card stack tile">
                        <span className="row spread">
                          <strong>{id}</strong>
                          <Badge of={kind} />
                        </span>
                        <span className="muted">{String(description ?? '')}</span>
                      </Link>
                    ))}
                </div>
              </section>
            ));
        }}
      </Loaded>
    </Page>
  );
}

export function CatalogueEntry(): ReactNode {
  const params = useParams<{ id: string }>();
  return (
    <Loaded query={useApi('GET /v1/scenarios/{id}', { params })}>
      {(scenario) => (
        <Page
          title={scenario.id}
          badge={scenario.kind}
          about={String(scenario.description ?? '')}
          actions={
            <Link className="button primary" href={`/subscriptions/~new?scenario=${scenario.id}`}>
              Subscribe
            </Link>
          }
        >
          <div className="columns beside">
            <Card title="An example match">
              <Code of={exampleMatch(scenario)} />
            </Card>
            <Card title="You can filter on">
              <Values
                as="facts"
                of={Object.fromEntries(testablesOf(scenario).map((field) => [pathOf(field), field.type]))}
              />
            </Card>
          </div>
        </Page>
      )}
    </Loaded>
  );
}
