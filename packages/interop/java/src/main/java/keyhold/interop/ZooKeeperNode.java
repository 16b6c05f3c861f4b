package keyhold.interop;

import java.io.File;
import java.net.InetSocketAddress;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/** A standalone ZooKeeper on loopback, without the admin server. Argument: its data folder. Answers its address. */
public final class ZooKeeperNode {
  private static final String HOST = "127.0.0.1";

  public static void main(String[] args) throws Exception {
    var data = new File(args[0]);
    var listener = ServerCnxnFactory.createFactory(new InetSocketAddress(HOST, 0), 0);
    listener.startup(new ZooKeeperServer(data, data, ZooKeeperServer.DEFAULT_TICK_TIME));
    Stdio.serve(Object.class, request -> HOST + ":" + listener.getLocalPort());
  }
}
