import { instrumentLockClient } from '@keyhold/otel';
import { ExportResultCode } from '@opentelemetry/core';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BatchSpanProcessor, NodeTracerProvider, type SpanExporter } from '@opentelemetry/sdk-trace-node';
import { createLockClient } from 'keyhold';
import { connect, type Library, type Setup } from './setup.js';

const done = () => Promise.resolve();

/** The real SDK records every span and measurement. Nothing is sent anywhere. */
const discard: SpanExporter = {
  export(_spans, report) {
    report({ code: ExportResultCode.SUCCESS });
  },
  shutdown: done,
};

class Unread extends MetricReader {
  protected onShutdown = done;
  protected onForceFlush = done;
}

export function open(setup: Setup): Library {
  const client = createLockClient({ redis: connect(setup)[0] });
  instrumentLockClient(client, {
    tracerProvider: new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(discard)] }),
    meterProvider: new MeterProvider({ readers: [new Unread()] }),
  });
  return {
    guard(name) {
      const lock = client.getLock(name);
      return (section) => lock.withLock(section);
    },
  };
}
