from django.db import migrations


class Migration(migrations.Migration):
    # The earliest possible: the later migrations of auth then alter the registered table and its key column.
    dependencies = [("auth", "0001_initial")]
    run_before = [("auth", "0002_alter_permission_name_max_length")]

    # Django cascades in Python, so to the database every foreign key is undecided.
    operations = [
        migrations.RunSQL(
            [
                "CREATE EXTENSION IF NOT EXISTS erasure",
                "SELECT erasure.register_subject('auth_user', 'username', 'retain', undecided => 'delete')",
            ]
        )
    ]
