// java -cp postgresql.jar Erase.java SUBJECT IDEMPOTENCY_KEY, with PGHOST and the rest set.

import java.sql.DriverManager;
import java.sql.SQLException;
import org.postgresql.util.PSQLException;

public class Erase {
  public static void main(String[] args) throws SQLException {
    var env = System.getenv();
    // PgBouncer before 1.21 cannot follow prepared statements.
    var url = "jdbc:postgresql://%s:%s/%s?prepareThreshold=0"
        .formatted(env.get("PGHOST"), env.get("PGPORT"), env.get("PGDATABASE"));

    try (var db = DriverManager.getConnection(url, env.get("PGUSER"), env.get("PGPASSWORD"));
        var erase = db.prepareStatement("CALL erasure.erase_subject_and_wait(?, ?)");
        var guard = db.prepareStatement("SELECT erasure.guard_subject(?)")) {
      erase.setString(1, args[0]);
      erase.setString(2, args[1]);
      var result = erase.executeQuery();
      result.next();
      System.out.println(result.getString("receipt"));

      try {
        guard.setString(1, args[0]);
        guard.execute();
      } catch (PSQLException error) {
        if (!"RE001".equals(error.getSQLState())) throw error;
        System.out.println(error.getServerErrorMessage().getMessage());
      }
    }
  }
}
