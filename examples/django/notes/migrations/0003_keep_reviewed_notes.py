from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("notes", "0002_note")]

    # Each SET_NULL needs its rule, or the rows would go with the user.
    operations = [
        migrations.RunSQL("SELECT erasure.set_rule('subject', 'notes_note', 'reviewer_id', 'detach')")
    ]
