package keyhold.interop;

import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Answers Node's requests, one JSON object a line. The JVM ends with its input, so it never outlives Node. */
final class Stdio {
  interface Handler<R> {
    Object handle(R request) throws Exception;
  }

  private record Envelope(long id, String thread) {}

  private record Reply(long id, Object value, String error, long startedAt, long endedAt) {}

  private static final Gson JSON = new Gson();

  /** Requests that name the same thread run on one Java thread, in order, since that is what owns a Java lock. */
  static <R> void serve(Class<R> type, Handler<R> handler) throws IOException {
    Map<String, ExecutorService> threads = new HashMap<>();
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      Envelope envelope = JSON.fromJson(line, Envelope.class);
      R request = JSON.fromJson(line, type);
      threads
          .computeIfAbsent(envelope.thread(), name -> Executors.newSingleThreadExecutor())
          .execute(() -> System.out.println(JSON.toJson(answer(envelope.id(), handler, request))));
    }
    System.exit(0);
  }

  private static <R> Reply answer(long id, Handler<R> handler, R request) {
    long startedAt = System.currentTimeMillis();
    try {
      return new Reply(id, handler.handle(request), null, startedAt, System.currentTimeMillis());
    } catch (Throwable error) {
      return new Reply(id, null, error.toString(), startedAt, System.currentTimeMillis());
    }
  }
}
